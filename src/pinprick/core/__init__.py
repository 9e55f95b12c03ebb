"""What every layer shares: errors, options, valid inputs and the balls around them."""
