policy_version: smart-home-demo-1
default: deny
rules:
  - name: comfortable-temperature
    tool_name: set_ac_temperature
    arg_ranges:
      target_temperature_c: {min: 20, max: 25}
    decision: auto

  - name: light-switch
    tool_name: set_light_state
    decision: auto

  - name: light-brightness
    tool_name: set_light_brightness
    arg_ranges:
      brightness_pct: {min: 0, max: 100}
    decision: auto

  - name: ask-before-speaking
    tool_name: announce
    decision: confirm
