"""Random MuJoCo models and states, and MuJoCo's own converged steps to compare with."""

import mujoco
import numpy as np

from simlab.physics.mujoco_engine import WHOLE_STATE

ALL = slice(None)
EVERYTHING = "actuators delays limits equalities contact sensors"
INTEGRATORS = ("Euler", "implicitfast", "RK4")


def tag(name, /, *children, **attributes):
    listed = " ".join(f'{key}="{" ".join(map(str, np.ravel(value)))}"' for key, value in attributes.items())
    return f"<{name} {listed}>{''.join(children)}</{name}>"


class RandomModel:
    """A forest with the named features, of: actuators, delays, limits, equalities, contact, sensors.

    A plain one has its geoms at its bodies' origins, for which MuJoCo takes shortcuts.
    """

    def __init__(self, seed, features):
        self.rng, self.features = np.random.default_rng(seed), features.split()
        self.integrator = INTEGRATORS[seed % 3]
        self.bodies, self.joints, self.geoms, self.fixed = [], {}, {}, ["ground"]
        self.contact = "contact" in self.features
        self.pushes_sites, self.plain = self.maybe(), self.maybe(0.3)
        world = [tag("site", name="ground", **self.pose()), *self.fixtures()]
        world += [self.body(depth=0, moves=False) for _ in range(self.rng.integers(1, 4))]
        sections = {
            "actuator": self.actuators,
            "equality": self.equalities,
            "contact": self.pairs,
            "sensor": self.sensors,
        }
        option = tag(
            "option",
            integrator=self.integrator,
            timestep=self.rng.choice([0.001, 0.002, 0.005]),
            gravity=self.rng.normal([0, 0, -9], 2),
            impratio=self.rng.choice([1, 3]),
        )
        parts = [tag(name, *make()) for name, make in sections.items()]
        self.xml = tag("mujoco", tag("compiler", angle="radian"), option, tag("worldbody", *world), *parts)

    def maybe(self, chance=0.5):
        return self.rng.random() < chance

    def one_of(self, choices):
        return list(choices)[self.rng.integers(len(choices))]

    def some(self, chance=0.5, **attributes):
        return {key: value for key, value in attributes.items() if self.maybe(chance)}

    def pose(self, reach=0.15):
        return {"pos": self.rng.uniform(-reach, reach, 3), "quat": self.rng.normal(size=4)}

    def softness(self, suffix=""):
        u = self.rng.uniform
        solref = [u(0.003, 0.05), u(0.5, 1.5)] if self.maybe(0.8) else [-u(500, 3000), -u(10, 80)]
        power = self.one_of([1, 2, 3] if suffix else [2, 4, 6])  # The mean of two geoms' must be whole.
        solimp = [u(0, 0.95), u(0.8, 0.99), self.one_of([0, 0.001, 0.05, 0.5]), u(0.2, 0.8), power]
        return self.some(**{f"solref{suffix}": solref, f"solimp{suffix}": solimp})

    def geom(self, kind, **attributes):
        name, u = f"geom{len(self.geoms)}", self.rng.uniform
        self.geoms[name] = kind
        attributes = {"size": u(0.04, 0.14, 3), **({} if self.plain else self.pose(0.1)), **attributes}
        if not self.contact:
            return tag("geom", name=name, type=kind, contype=0, conaffinity=0, **attributes)
        attributes |= self.some(condim=self.one_of([1, 3, 4, 6]), friction=u(0.01, [1.5, 0.05, 0.05]))
        attributes |= self.some(0.2, margin=u(0, 0.02), priority=1) | self.softness()
        if kind == "box":  # Boxes pass through each other.
            attributes |= {"contype": 1, "conaffinity": 0}
        return tag("geom", name=name, type=kind, **attributes)

    def fixtures(self):
        yield self.geom("plane", pos=[0, 0, -0.15], quat=self.rng.normal([1, 0, 0, 0], 0.1))
        yield self.geom("box", size=self.rng.uniform(0.05, 0.4, 3), pos=self.rng.uniform(-0.4, 0.4, 3))
        geom = self.geom(self.one_of(["sphere", "capsule"]))
        parts = [geom, tag("site", name="hand", **self.pose()), self.body(depth=3, moves=False)]
        yield tag("body", *parts, name="hand", mocap="true", **self.pose(0.3))
        self.fixed.append("hand")

    def joint(self, kind):
        name, u = f"joint{len(self.joints)}", self.rng.uniform
        self.joints[name] = kind
        attributes = self.some(stiffness=u(0, 20), damping=u(0, 2))
        attributes |= {"armature": u(0.005, 0.05)} if kind != "free" or self.maybe() else {}
        # MuJoCo gives a body whose centre cannot move infinitely hard contacts, and forces that are all rounding.
        if kind != "free" and (self.contact or "equalities" in self.features or self.maybe()):
            attributes["pos"] = u(-0.1, 0.1, 3)
        if kind in ("hinge", "slide"):
            attributes |= self.some(axis=self.rng.normal(size=3), ref=u(-0.2, 0.2), springref=u(-0.3, 0.3))
        if "limits" in self.features:
            attributes |= self.some(frictionloss=u(0, 3)) | self.softness("friction")
            if kind != "free" and self.maybe(0.7):
                attributes |= {"range": [0 if kind == "ball" else u(-0.3, 0), u(0.01, 0.3)]}
                attributes |= self.some(0.3, margin=u(0, 0.2)) | self.softness("limit")
        if kind in ("hinge", "slide") and not self.pushes_sites:
            attributes |= self.some(actuatorfrcrange=[-u(0.5, 3), u(0.5, 3)])
        return tag("joint", name=name, type=kind, **attributes)

    def body(self, depth, moves):
        name = f"body{len(self.bodies)}"
        self.bodies.append(name)
        choices = ["hinge", "hinge", "slide", "ball", "hinge hinge", "slide slide hinge", "slide ball", "hinge ball"]
        choices += ["ball slide"] * ("equalities" not in self.features)
        kinds = self.one_of(choices + ["free"] * 5 * (depth == 0) + ["", ""] * (len(self.joints) > 0)).split()
        if not (moves or kinds):
            self.fixed.append(name)
        shape = self.one_of(["sphere", "capsule", "ellipsoid", "cylinder", "box"])
        zone = {"type": shape, "size": self.rng.uniform(0.05, 0.2, 3)}
        parts = [self.joint(kind) for kind in kinds] + [tag("site", name=name, **self.pose(), **zone)]
        parts += [
            self.geom(self.one_of(["sphere", "capsule", "capsule", "box"])) for _ in range(self.one_of([1, 1, 2]))
        ]
        if depth < 3:
            parts += [self.body(depth + 1, moves or kinds) for _ in range(self.one_of([0, 0, 1, 1, 2]))]
        attributes = self.pose(0.25) | self.some(0.3, gravcomp=self.rng.uniform(0, 2))
        return tag(
            "body",
            *parts,
            name=name,
            simple="false" if "actuators" in self.features and "ball" in kinds else "auto",
            **attributes,
        )

    def actuators(self):
        u = self.rng.uniform
        for n in range(6 * ("actuators" in self.features)):
            joint = self.one_of(self.joints)
            limits = {"name": f"actuator{n}"} | self.some(ctrlrange=[-u(0.1, 1), u(0.1, 1)])
            if self.joints[joint] == "ball" and self.maybe():
                limits |= self.some(forcerange=[0, u(1, 9)], input="quat")
                yield tag("orientation", joint=joint, kp=u(1, 9), kv=u(0, 1), **limits)
                continue
            targets = [{"joint": joint}, {"jointinparent": joint}]
            if self.pushes_sites:
                site = {"site": self.one_of(self.bodies)}
                targets += [site, site | {"refsite": self.one_of(self.fixed)}]
            gear = self.rng.normal(size=6) * self.one_of([1, np.repeat([0, 1], 3), np.repeat([1, 0], 3)])
            kind, gains = self.one_of(
                [
                    ("motor", {}),
                    ("position", {"kp": u(1, 30), "kv": u(0, 2)}),
                    ("velocity", {"kv": u(0, 2)}),
                    ("general", {"gainprm": u(1, 5), "biastype": "affine", "biasprm": u(-3, 0, 3)}),
                ]
            )
            if "delays" in self.features:
                limits |= {"nsample": self.one_of([1, 3, 6]), "interp": self.one_of(["zoh", "linear"])}
                limits |= self.some(0.8, delay=u(0, 0.012))
            limits |= self.some(forcerange=[-u(1, 9), u(1, 9)])
            yield tag(kind, gear=gear, **self.one_of(targets), **gains, **limits)

    def equalities(self):
        axes = [name for name, kind in self.joints.items() if kind in ("hinge", "slide")]
        for _ in range(self.rng.integers(1, 4) * ("equalities" in self.features)):
            kind = self.one_of(["connect", "weld"] + ["joint"] * bool(axes))
            names = self.rng.permutation(axes if kind == "joint" else [*self.bodies, "hand"])[:2]
            what = "joint" if kind == "joint" else self.one_of(["body", "site"])
            ends = dict(
                zip([f"{what}1", f"{what}2"], names[: 1 if what != "site" and self.maybe(0.3) else 2], strict=False)
            )
            if kind == "joint":
                ends["polycoef"] = self.rng.normal(0, 0.5, 5)
            elif what == "body":
                ends["anchor"] = self.rng.uniform(-0.1, 0.1, 3)
            if kind == "weld":
                ends |= self.some(torquescale=self.rng.uniform(0.1, 2))
            yield tag(kind, **ends, **self.softness(), **self.some(0.1, active="false"))

    def pairs(self):
        moving = [name for name in self.bodies if name not in self.fixed]
        if self.contact and len(moving) > 1:
            yield tag("exclude", body1=moving[0], body2=self.one_of(moving[1:]))
        if self.contact and self.maybe():
            friction = self.rng.uniform(0.01, [1, 1, 0.05, 0.05, 0.05])
            own = {"condim": self.one_of([3, 6]), "friction": friction, "margin": 0.01, **self.softness()}
            yield tag("pair", geom1="geom3", geom2=self.one_of(["geom0", "geom2"]), **own)

    def sensors(self):
        if "sensors" not in self.features:
            return

        def frame(prefix):
            kind = self.one_of(["body", "xbody", "site", "geom"])
            return {f"{prefix}type": kind, f"{prefix}name": self.one_of(self.geoms if kind == "geom" else self.bodies)}

        def party(number):
            kind = self.one_of(["body", "subtree", "geom"])
            return self.some(0.6, **{f"{kind}{number}": self.one_of(self.geoms if kind == "geom" else self.bodies)})

        on_sites = ("gyro", "velocimeter", "accelerometer", "force", "torque", "torque", "touch", "touch", "touch")
        sensors = [("clock", {}), *((kind, {"site": self.one_of(self.bodies)}) for kind in on_sites)]
        sensors += [(kind, {"body": self.one_of(self.bodies)}) for kind in ("subtreecom", "subtreelinvel")]
        sensors += [(kind, frame("obj")) for kind in ("framelinacc", "frameangacc")]
        sensors += [("actuatorfrc", {"actuator": f"actuator{n}"}) for n in range(3 * ("actuators" in self.features))]
        for kind in ("pos", "quat", "xaxis", "yaxis", "zaxis", "linvel", "angvel"):
            sensors.append((f"frame{kind}", frame("obj") | (frame("ref") if self.maybe() else {})))
        for joint, kind in self.joints.items():
            kinds = {"ball": ["ballquat", "ballangvel"], "free": []}.get(kind, ["jointpos", "jointvel"])
            sensors += [(sensor, {"joint": joint}) for sensor in kinds]
        for _ in range(4):
            data = {"data": "found force torque dist pos normal tangent"}
            ranked = {"reduce": self.one_of(["mindist", "maxforce"]), "num": 2}
            what = self.one_of([{}, {"num": 3}, data | {"reduce": "netforce"}, data | ranked, data | ranked])
            sensors.append(("contact", party(1) | party(2) | what))
        yield from (tag(kind, name=f"{kind}{n}", **attributes) for n, (kind, attributes) in enumerate(sensors))


def random_model(seed, features):
    return converging(mujoco.MjModel.from_xml_string(RandomModel(seed, features).xml))


def converging(model):
    model.opt.tolerance, model.opt.iterations, model.opt.ls_iterations, model.opt.ls_tolerance = 0, 200, 100, 1e-6
    return model


def scatter(engine, model, rng):
    """Give each world a random state: some near the model's pose, and some far from it."""
    states = engine.get_state(ALL)
    for state in states:
        mujoco.mj_integratePos(model, state[1 : 1 + model.nq], rng.normal(0, rng.choice([0.03, 0.3, 1.2]), model.nv), 1)
        state[1 + model.nq : 1 + model.nq + model.nv] = rng.normal(0, 1.5, model.nv)
    engine.set_state(ALL, states)


def state_of(model, data):
    state = np.empty(mujoco.mj_stateSize(model, WHOLE_STATE))
    mujoco.mj_getState(model, data, state, WHOLE_STATE)
    return state


def data_at(model, state, control):
    data = mujoco.MjData(model)
    mujoco.mj_setState(model, data, state[: mujoco.mj_stateSize(model, WHOLE_STATE)], WHOLE_STATE)
    data.ctrl = control
    return data


def hangs_on_rounding(model, state, control):
    """MuJoCo's implicitfast damps a saturated orientation servo if its clamped torque rounds to below the limit."""
    servos = np.flatnonzero(model.actuator_outnum == 3)
    if model.opt.integrator != mujoco.mjtIntegrator.mjINT_IMPLICITFAST or not len(servos):
        return False
    data = data_at(model, state, control)
    mujoco.mj_forward(model, data)
    torques = [mujoco.mju_norm3(data.actuator_force[start : start + 3]) for start in model.actuator_outadr[servos]]
    short = model.actuator_forcerange[servos, 1] - torques
    return np.any((short > 0) & (short < 1e-12))


def stepped(model, state, control):
    data = data_at(model, state, control)
    mujoco.mj_step(model, data)
    return state_of(model, data)
