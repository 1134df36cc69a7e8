"""Where each object is: association, the Kalman filter, and the objects that go out."""
