flows:
  greet:
    agents: scripted@paid
  long:
    agents:
      actor: scripted@paid
      helper: scripted@team
    params:
      rounds: 7
    budget:
      output_tokens: 500k
