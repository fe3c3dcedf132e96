# A practical start for YOLO-RTUAV.
network: yolo-rtuav
epochs: 50
