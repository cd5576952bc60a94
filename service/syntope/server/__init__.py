"""What `syntope serve` serves: the HTTP API, and pages to browse the runs."""
