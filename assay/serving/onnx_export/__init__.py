"""Translates a TorchScript policy file to ONNX. It needs the extra `onnx`.

The source is the file that was judged, and not the trained model. So any run's policy converts, whichever release,
manager or plug-in made it. torch's own exporter takes neither a TorchScript file nor text, and needs many seconds.
"""
