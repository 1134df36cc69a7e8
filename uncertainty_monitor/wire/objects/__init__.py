"""Messages of detected objects to rows, and back."""
