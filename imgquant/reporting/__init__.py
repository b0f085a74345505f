"""Terminal, JSON, CSV and HTML reports, and plots."""
