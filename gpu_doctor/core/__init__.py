"""Results, configuration, redaction and access to the machine."""
