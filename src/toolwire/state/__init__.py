"""What outlives a call: stores, run journals and circuit breakers."""
