"""What the GPU Operator, its operands and the cards refuse."""
