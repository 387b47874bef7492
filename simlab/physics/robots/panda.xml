<!-- The Franka Emika Panda with no hand. Link frames, inertias, joint ranges, damping and armature are the numbers
     of franka_emika_panda in MuJoCo Menagerie (Apache-2.0). The shapes are our own, and only for looks. -->
<mujoco model="panda">
  <compiler angle="radian"/>
  <default>
    <joint damping="1" armature="0.1"/>
    <geom type="capsule" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="link0">
      <inertial mass="0.629769" pos="-0.041018 -0.00014 0.049974"
        fullinertia="0.00315 0.00388 0.004285 8.2904e-07 0.00015 8.2299e-06"/>
      <geom type="box" pos="-0.04 0 0.014" size="0.11 0.09 0.014"/>
      <geom fromto="-0.075 0 0.062 0 0 0.062" size="0.062"/>
      <geom fromto="0 0 0.072 0 0 0.1" size="0.07"/>
      <body name="link1" pos="0 0 0.333">
        <joint name="joint1" range="-2.8973 2.8973" actuatorfrcrange="-87 87"/>
        <inertial mass="4.970684" pos="0.003875 0.002081 -0.04762"
          fullinertia="0.70337 0.70661 0.009117 -0.000139 0.006772 0.019169"/>
        <geom fromto="0 0 -0.19 0 0 -0.13" size="0.058"/>
        <geom fromto="0 0 -0.13 0 -0.05 -0.02" size="0.055"/>
        <geom fromto="0 -0.068 0 0 -0.03 0" size="0.06"/>
        <body name="link2" quat="1 -1 0 0">
          <joint name="joint2" range="-1.7628 1.7628" actuatorfrcrange="-87 87"/>
          <inertial mass="0.646926" pos="-0.003141 -0.02872 0.003495"
            fullinertia="0.007962 0.02811 0.025995 -0.003925 0.010254 0.000704"/>
          <geom fromto="0 0 0.03 0 0 0.068" size="0.06"/>
          <geom fromto="0 -0.02 0.05 0 -0.13 0" size="0.055"/>
          <geom fromto="0 -0.13 0 0 -0.18 0" size="0.058"/>
          <body name="link3" pos="0 -0.316 0" quat="1 1 0 0">
            <joint name="joint3" range="-2.8973 2.8973" actuatorfrcrange="-87 87"/>
            <inertial mass="3.228604" pos="0.027518 0.039252 -0.066502"
              fullinertia="0.037242 0.036155 0.01083 -0.004761 -0.011396 -0.012805"/>
            <geom fromto="0 0 -0.11 0 0 -0.085" size="0.055"/>
            <geom fromto="0 0 -0.085 0.075 0.045 -0.008" size="0.05"/>
            <geom fromto="0.0825 0.028 0 0.0825 0.058 0" size="0.054"/>
            <body name="link4" pos="0.0825 0 0" quat="1 1 0 0">
              <joint name="joint4" range="-3.0718 -0.0698" actuatorfrcrange="-87 87"/>
              <inertial mass="3.587895" pos="-0.05317 0.104419 0.027454"
                fullinertia="0.025853 0.019552 0.028323 0.007796 -0.001332 0.008641"/>
              <geom fromto="0 0 0.028 0 0 0.058" size="0.054"/>
              <geom fromto="-0.008 0.008 0.045 -0.0825 0.085 0" size="0.05"/>
              <geom fromto="-0.0825 0.085 0 -0.0825 0.11 0" size="0.055"/>
              <body name="link5" pos="-0.0825 0.384 0" quat="1 -1 0 0">
                <joint name="joint5" range="-2.8973 2.8973" actuatorfrcrange="-12 12"/>
                <inertial mass="1.225946" pos="-0.011953 0.041065 -0.038437"
                  fullinertia="0.035549 0.029474 0.008627 -0.002117 -0.004037 0.000229"/>
                <geom fromto="0 0 -0.25 0 0 -0.215" size="0.054"/>
                <geom fromto="0 0.02 -0.2 0 0.075 -0.11" size="0.034"/>
                <geom fromto="0 0.075 -0.11 0 0.085 -0.01" size="0.032"/>
                <geom fromto="0 0.05 0 0 0.08 0" size="0.047"/>
                <body name="link6" quat="1 1 0 0">
                  <joint name="joint6" range="-0.0175 3.7525" actuatorfrcrange="-12 12"/>
                  <inertial mass="1.666555" pos="0.060149 -0.014117 -0.010517"
                    fullinertia="0.001964 0.004354 0.005433 0.000109 -0.001158 0.000341"/>
                  <geom fromto="0 0 -0.012 0 0 0.012" size="0.046"/>
                  <geom fromto="0.01 0 0 0.08 0.005 0" size="0.04"/>
                  <geom fromto="0.088 -0.02 0 0.088 0.038 0" size="0.044"/>
                  <body name="link7" pos="0.088 0 0" quat="1 1 0 0">
                    <joint name="joint7" range="-2.8973 2.8973" actuatorfrcrange="-12 12"/>
                    <inertial mass="0.735522" pos="0.010517 -0.004252 0.061597"
                      fullinertia="0.012516 0.010027 0.004815 -0.000428 -0.001196 -0.000741"/>
                    <geom fromto="0 0 0.055 0 0 0.064" size="0.042"/>
                    <geom fromto="0.015 0.015 0.08 0.05 0.05 0.08" size="0.018"/>
                    <geom fromto="0 0 0.08 0 0 0.085" size="0.022"/>
                    <body name="attachment" pos="0 0 0.107" quat="0.3826834 0 0 0.9238795"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
