"""Problems, the optimisers that solve them, and the evidence that they give."""
