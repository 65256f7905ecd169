"""NVLink between nodes: the racks, the DRA driver, and the jobs that use them."""
