"""What each vendor refuses, judged on the raw request alone."""
