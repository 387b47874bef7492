capabilities:
  - server: home
    tool: set_ac_temperature
    goal_prefixes: [reduce_room_temperature, raise_room_temperature]
    target: {type: environment, locations: [kitchen]}
    arguments: {room: "${target.location}", target_temperature_c: "${constraints.desired_temperature_c}"}
    read_tool: get_room_state
    read_arguments: {room: "${target.location}"}
    idempotent: true

  - server: home
    tool: set_light_state
    goal_prefixes: [turn_on_light, turn_off_light]
    target: {type: environment, locations: [kitchen]}
    arguments: {room: "${target.location}", "on": "${constraints.desired_on}"}
    read_tool: get_room_state
    read_arguments: {room: "${target.location}"}
    idempotent: true

  - server: home
    tool: set_light_brightness
    goal_prefixes: [set_light_brightness]
    target: {type: environment, locations: [kitchen]}
    arguments: {room: "${target.location}", brightness_pct: "${constraints.desired_brightness_pct}"}
    read_tool: get_room_state
    read_arguments: {room: "${target.location}"}
    idempotent: true

  - server: home
    tool: announce
    goal_prefixes: [announce]
    target: {type: environment, locations: [kitchen]}
    arguments: {message: "${reason}"}
