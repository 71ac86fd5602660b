    command: [sh, /opt/tally, --stats, "{report.path}"]
