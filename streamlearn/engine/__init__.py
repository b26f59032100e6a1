"""Messages and the time go in, answers come out. No socket, file or clock, so its drivers cannot disagree."""
