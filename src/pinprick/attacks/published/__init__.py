"""Published attacks, each written from its paper, to compare with."""
