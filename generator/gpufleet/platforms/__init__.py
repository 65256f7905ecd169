"""The back ends: each turns a cluster into files, and has the rules and plans of its own."""
