"""An HTTP server with any dialect in front and any provider behind."""
