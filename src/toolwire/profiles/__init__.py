"""What each provider and model accepts, as data."""
