"""The testing programme on the clock: arrivals, seats, leaks, drift, monitors and changes to the pool."""
