"""As `kubectl diff` has them."""

OK = 0
CHANGES = 1
FAILED = 2
HELD = 3
