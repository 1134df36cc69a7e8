# One camera and a detector, for camera.launch.py. All that is not here has its default: see docs/reference/parameters.md.
# Each node has a parameter named `model`, so keep them under their own keys, and not under /**.
/**/uncertainty_estimator:
  ros__parameters:
    # Image or CompressedImage.
    topic: /camera/image_raw
    # An ONNX file, a folder or a Hugging Face name. A relative path starts at this file's folder.
    model: facebook/detr-resnet-50

/**/uncertainty_monitor:
  ros__parameters:
    sources:
      camera:
        topic: /detections
        camera_info: /camera/camera_info

    # Without this, the vehicle is assumed to drive at vehicle.max_speed.
    # ego: {topic: /odom}
