"""One driver for each port. Only a driver may import a port."""
