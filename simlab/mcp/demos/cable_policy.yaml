policy_version: cable-demo-1
default: deny
rules:
  - name: move-the-simulated-cable
    tool_name: move_tip
    decision: auto
