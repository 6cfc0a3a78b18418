"""What a job runs on and reports to: devices, processes, random streams and progress."""
