"""What the network operators, the NICs and IPAM refuse."""
