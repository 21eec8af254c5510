"""Signal processing that touches no device, for any process."""
