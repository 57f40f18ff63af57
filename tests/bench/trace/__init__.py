"""How long lockstepctl trace takes when every table is large."""
