capabilities:
  - server: cable
    tool: move_tip
    goal_prefixes: [move_cable_tip]
    target: {type: cable}
    arguments: {x_m: "${constraints.x_m}", y_m: "${constraints.y_m}", z_m: "${constraints.z_m}"}
    read_tool: read_tip
    read_arguments: {x_m: "${constraints.x_m}", y_m: "${constraints.y_m}", z_m: "${constraints.z_m}"}
    idempotent: true
