"""A client and a mock of Archetype AI's sensor model. It is called Newton, but is not the physics engine."""
