name: synth
version: "1.0.0"
profile: synth

flags:
  send_anonymous_usage_stats: false
