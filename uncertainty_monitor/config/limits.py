"""The most that the monitor takes. Each is well above real use, and docs/reference/limits.md lists them."""

MEGABYTE = 2**20

#: In one message: its bytes, for objects and for small types, its objects, one object's classes, and a string's bytes.
MAX_MESSAGE_BYTES, MAX_OTHER_BYTES = 64 * MEGABYTE, MEGABYTE
MAX_OBJECTS = 5000
MAX_HYPOTHESES = 2000
MAX_TEXT = 1000
#: The bytes and the points of a plan.
MAX_PLAN_BYTES, MAX_PLAN_POINTS = 16 * MEGABYTE, 100_000
#: Objects of one message in one spot, and a spot's side in metres. Matching them takes the square of their number.
MAX_CROWD, SPOT = 200, 5.0
#: The size of a coordinate, a side or a parameter. Sums and squares of larger ones can overflow.
MAX_FIGURE = 1e9
#: The vehicle's speed in m/s and its yaw rate in rad/s.
MAX_SPEED, MAX_YAW_RATE = 150.0, 20.0

MAX_SOURCES = 16
#: For one source: messages in a second, and the frames that its headers may name in a run.
MAX_RATE = 1000
MAX_SOURCE_FRAMES = 64
#: The tracks of all sources, from which one that holds more than an equal share is refused.
MAX_TRACKS = 20_000

#: TfBuffer on /tf and /tf_static, and the links from one of them to its root.
MAX_TF_FRAMES, MAX_TF_DEPTH = 5000, 100

#: A parameter file or a file of expectations, with its levels of nesting, and a model.
MAX_YAML_BYTES, MAX_YAML_DEPTH = MEGABYTE, 50
MAX_MODEL_BYTES, MAX_TREES = 16 * MEGABYTE, 2000
