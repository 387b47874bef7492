<!-- The right Allegro hand. Link frames, inertias, joint ranges and damping are the numbers of wonik_allegro in
     MuJoCo Menagerie (BSD-2-Clause, copyright 2016 SimLab), whose inertias MuJoCo derives from its meshes.
     The shapes are our own, and only for looks. -->
<mujoco model="allegro">
  <compiler angle="radian"/>
  <default>
    <joint damping="0.1" actuatorfrcrange="-0.7 0.7"/>
    <geom type="capsule" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="palm" quat="0 1 0 1">
      <inertial mass="0.35135645" pos="-0.0089856147 -0.0039570974 -0.040269272"
        fullinertia="0.00044768046 0.0002611289 0.00028310364 2.3157131e-08 -1.6115024e-06 -2.6369887e-05"/>
      <geom type="box" pos="-0.0093 0.0 -0.024" size="0.02 0.056 0.022"/>
      <geom type="box" pos="-0.0093 -0.018 -0.07" size="0.02 0.038 0.025"/>
      <geom fromto="-0.0093 0 -0.085 -0.0093 0 -0.07" size="0.0195"/>
      <body name="ff_base" pos="0 0.0435 -0.001542" quat="0.999048 -0.0436194 0 0">
        <joint name="ffj0" axis="0 0 1" range="-0.47 0.47"/>
        <inertial mass="0.0072320163" pos="-0.00077812719 -1.0286743e-05 0.0082824934"
          fullinertia="7.4771947e-07 3.5504794e-07 7.0649795e-07 7.7684658e-11 3.2243049e-08 -8.756541e-10"/>
        <geom fromto="0 0 -0.003 0 0 0.01" size="0.009"/>
        <body name="ff_proximal" pos="0 0 0.0164">
          <joint name="ffj1" axis="0 1 0" range="-0.196 1.61"/>
          <inertial mass="0.027276123" pos="2.7523314e-08 -9.0595536e-05 0.02699977"
            fullinertia="1.1862359e-05 1.1276808e-05 2.2658685e-06 6.6635331e-12 5.5509828e-12 -5.5188526e-11"/>
          <geom fromto="0 -0.005 0 0 0.005 0" size="0.0098"/>
          <geom type="box" pos="0 0 0.024" size="0.0092 0.013 0.019"/>
          <geom fromto="0 0 0.042 0 0 0.05" size="0.007"/>
          <body name="ff_medial" pos="0 0 0.054">
            <joint name="ffj2" axis="0 1 0" range="-0.174 1.709"/>
            <inertial mass="0.018463746" pos="-0.00019288158 -7.7904164e-05 0.022586011"
              fullinertia="4.285301e-06 3.6356416e-06 1.6756969e-06 1.8475577e-10 -7.2747004e-08 -1.1409633e-09"/>
            <geom fromto="0 -0.005 0 0 0.005 0" size="0.0098"/>
            <geom type="box" pos="0 0 0.0162" size="0.0092 0.013 0.0112"/>
            <geom fromto="0 0 0.0264 0 0 0.0344" size="0.007"/>
            <body name="ff_distal" pos="0 0 0.0384">
              <joint name="ffj3" axis="0 1 0" range="-0.227 1.618"/>
              <inertial mass="0.0075123117" pos="-0.00052080615 -3.3249907e-06 0.0072512897"
                fullinertia="7.8243115e-07 3.7775212e-07 7.4211415e-07 8.6978466e-11 -2.7512052e-08 -6.474696e-12"/>
              <geom fromto="0 -0.005 0 0 0.005 0" size="0.0098"/>
              <geom type="box" pos="0 0 0.0105" size="0.0092 0.013 0.0055"/>
              <body name="ff_tip">
                <inertial mass="0.0068445214" pos="0 -1.1560279e-07 0.025402765"
                  fullinertia="4.5582307e-07 4.558136e-07 4.4955876e-07 0 0 -6.1000728e-13"/>
                <geom fromto="0 0 0.02 0 0 0.0267" size="0.012"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="mf_base" pos="0 0 0.0007">
        <joint name="mfj0" axis="0 0 1" range="-0.47 0.47"/>
        <inertial mass="0.0072320163" pos="-0.00077812719 -1.0286743e-05 0.0082824934"
          fullinertia="7.4771947e-07 3.5504794e-07 7.0649795e-07 7.7684658e-11 3.2243049e-08 -8.756541e-10"/>
        <geom fromto="0 0 -0.003 0 0 0.01" size="0.009"/>
        <body name="mf_proximal" pos="0 0 0.0164">
          <joint name="mfj1" axis="0 1 0" range="-0.196 1.61"/>
          <inertial mass="0.027276123" pos="2.7523314e-08 -9.0595536e-05 0.02699977"
            fullinertia="1.1862359e-05 1.1276808e-05 2.2658685e-06 6.6635331e-12 5.5509828e-12 -5.5188526e-11"/>
          <geom fromto="0 -0.005 0 0 0.005 0" size="0.0098"/>
          <geom type="box" pos="0 0 0.024" size="0.0092 0.013 0.019"/>
          <geom fromto="0 0 0.042 0 0 0.05" size="0.007"/>
          <body name="mf_medial" pos="0 0 0.054">
            <joint name="mfj2" axis="0 1 0" range="-0.174 1.709"/>
            <inertial mass="0.018463746" pos="-0.00019288158 -7.7904164e-05 0.022586011"
              fullinertia="4.285301e-06 3.6356416e-06 1.6756969e-06 1.8475577e-10 -7.2747004e-08 -1.1409633e-09"/>
            <geom fromto="0 -0.005 0 0 0.005 0" size="0.0098"/>
            <geom type="box" pos="0 0 0.0162" size="0.0092 0.013 0.0112"/>
            <geom fromto="0 0 0.0264 0 0 0.0344" size="0.007"/>
            <body name="mf_distal" pos="0 0 0.0384">
              <joint name="mfj3" axis="0 1 0" range="-0.227 1.618"/>
              <inertial mass="0.0075123117" pos="-0.00052080615 -3.3249907e-06 0.0072512897"
                fullinertia="7.8243115e-07 3.7775212e-07 7.4211415e-07 8.6978466e-11 -2.7512052e-08 -6.474696e-12"/>
              <geom fromto="0 -0.005 0 0 0.005 0" size="0.0098"/>
              <geom type="box" pos="0 0 0.0105" size="0.0092 0.013 0.0055"/>
              <body name="mf_tip">
                <inertial mass="0.0068445214" pos="0 -1.1560279e-07 0.025402765"
                  fullinertia="4.5582307e-07 4.558136e-07 4.4955876e-07 0 0 -6.1000728e-13"/>
                <geom fromto="0 0 0.02 0 0 0.0267" size="0.012"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="rf_base" pos="0 -0.0435 -0.001542" quat="0.999048 0.0436194 0 0">
        <joint name="rfj0" axis="0 0 1" range="-0.47 0.47"/>
        <inertial mass="0.0072320163" pos="-0.00077812719 -1.0286743e-05 0.0082824934"
          fullinertia="7.4771947e-07 3.5504794e-07 7.0649795e-07 7.7684658e-11 3.2243049e-08 -8.756541e-10"/>
        <geom fromto="0 0 -0.003 0 0 0.01" size="0.009"/>
        <body name="rf_proximal" pos="0 0 0.0164">
          <joint name="rfj1" axis="0 1 0" range="-0.196 1.61"/>
          <inertial mass="0.027276123" pos="2.7523314e-08 -9.0595536e-05 0.02699977"
            fullinertia="1.1862359e-05 1.1276808e-05 2.2658685e-06 6.6635331e-12 5.5509828e-12 -5.5188526e-11"/>
          <geom fromto="0 -0.005 0 0 0.005 0" size="0.0098"/>
          <geom type="box" pos="0 0 0.024" size="0.0092 0.013 0.019"/>
          <geom fromto="0 0 0.042 0 0 0.05" size="0.007"/>
          <body name="rf_medial" pos="0 0 0.054">
            <joint name="rfj2" axis="0 1 0" range="-0.174 1.709"/>
            <inertial mass="0.018463746" pos="-0.00019288158 -7.7904164e-05 0.022586011"
              fullinertia="4.285301e-06 3.6356416e-06 1.6756969e-06 1.8475577e-10 -7.2747004e-08 -1.1409633e-09"/>
            <geom fromto="0 -0.005 0 0 0.005 0" size="0.0098"/>
            <geom type="box" pos="0 0 0.0162" size="0.0092 0.013 0.0112"/>
            <geom fromto="0 0 0.0264 0 0 0.0344" size="0.007"/>
            <body name="rf_distal" pos="0 0 0.0384">
              <joint name="rfj3" axis="0 1 0" range="-0.227 1.618"/>
              <inertial mass="0.0075123117" pos="-0.00052080615 -3.3249907e-06 0.0072512897"
                fullinertia="7.8243115e-07 3.7775212e-07 7.4211415e-07 8.6978466e-11 -2.7512052e-08 -6.474696e-12"/>
              <geom fromto="0 -0.005 0 0 0.005 0" size="0.0098"/>
              <geom type="box" pos="0 0 0.0105" size="0.0092 0.013 0.0055"/>
              <body name="rf_tip">
                <inertial mass="0.0068445214" pos="0 -1.1560279e-07 0.025402765"
                  fullinertia="4.5582307e-07 4.558136e-07 4.4955876e-07 0 0 -6.1000728e-13"/>
                <geom fromto="0 0 0.02 0 0 0.0267" size="0.012"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="th_base" pos="-0.0182 0.019333 -0.045987" quat="0.477714 -0.521334 -0.521334 -0.477714">
        <joint name="thj0" axis="-1 0 0" range="0.263 1.396"/>
        <inertial mass="0.03825814" pos="-0.01791513 0.0080244098 0.012314137"
          fullinertia="9.1657128e-06 1.0644825e-05 7.2173358e-06 -1.8083349e-08 6.8633056e-09 6.1854536e-07"/>
        <geom type="box" pos="-0.0179 0.009 0.0145" size="0.017 0.016 0.022"/>
        <body name="th_proximal" pos="-0.027 0.005 0.0399">
          <joint name="thj1" axis="0 0 1" range="-0.105 1.163"/>
          <inertial mass="0.0072193122" pos="-0.00078202688 -1.0249416e-05 0.008104545"
            fullinertia="7.4597615e-07 3.5393374e-07 7.0517003e-07 7.5141633e-11 3.2265431e-08 -8.7475832e-10"/>
          <geom fromto="0 0 -0.003 0 0 0.01" size="0.009"/>
          <body name="th_medial" pos="0 0 0.0177">
            <joint name="thj2" axis="0 1 0" range="-0.189 1.644"/>
            <inertial mass="0.022496472" pos="-0.00016433628 1.7148156e-05 0.021111917"
              fullinertia="7.5259058e-06 6.5833261e-06 2.1427956e-06 2.0820511e-10 9.6553637e-08 2.8243567e-10"/>
            <geom fromto="0 -0.005 0 0 0.005 0" size="0.0098"/>
            <geom type="box" pos="0 0 0.0227" size="0.0092 0.013 0.0177"/>
            <geom fromto="0 0 0.0394 0 0 0.0474" size="0.007"/>
            <body name="th_distal" pos="0 0 0.0514">
              <joint name="thj3" axis="0 1 0" range="-0.162 1.719"/>
              <inertial mass="0.016334497" pos="0 3.677057e-06 0.013075033"
                fullinertia="2.9137771e-06 2.5901845e-06 1.3565356e-06 0 0 4.8000774e-09"/>
              <geom fromto="0 -0.005 0 0 0.005 0" size="0.0098"/>
              <geom type="box" pos="0 0 0.018" size="0.0092 0.013 0.013"/>
              <body name="th_tip">
                <inertial mass="0.0068445214" pos="0 -1.1560279e-07 0.041002765"
                  fullinertia="4.5582307e-07 4.558136e-07 4.4955876e-07 0 0 -6.1000728e-13"/>
                <geom fromto="0 0 0.035 0 0 0.0423" size="0.012"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
