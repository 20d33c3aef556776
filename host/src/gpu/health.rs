//! What NVML knows: the card's identity, throttling, and other users.

use nvml_wrapper::{Nvml, bitmasks::device::ThrottleReasons as Reasons};
use std::sync::LazyLock;

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| Nvml::init().ok());

/// The PCI id of the card on `bus`, and the driver's version.
pub fn identify(bus: &str) -> (Option<String>, Option<String>) {
    let Some(nvml) = &*NVML else { return (None, None) };
    let id = nvml.device_by_pci_bus_id(bus).and_then(|device| device.pci_info()).map(|pci| pci.pci_device_id);
    (id.ok().map(|id| format!("{:04x}:{:04x}", id & 0xffff, id >> 16)), nvml.sys_driver_version().ok())
}

pub fn disturbances(bus: &str) -> Vec<String> {
    let Some(device) = NVML.as_ref().and_then(|nvml| nvml.device_by_pci_bus_id(bus).ok()) else {
        return vec!["NVML is missing, so other users of the GPU would go unseen".into()];
    };
    let reasons = device.current_throttle_reasons().unwrap_or(Reasons::empty());
    let causes = [
        (
            reasons.intersects(Reasons::SW_POWER_CAP | Reasons::HW_POWER_BRAKE_SLOWDOWN),
            "the GPU was throttled at its power limit",
        ),
        (
            reasons.intersects(Reasons::SW_THERMAL_SLOWDOWN | Reasons::HW_THERMAL_SLOWDOWN),
            "the GPU was throttled by heat",
        ),
        (reasons.intersects(Reasons::HW_SLOWDOWN), "the GPU's hardware slowed its clock"),
        // One of the processes is this one.
        (
            device.running_compute_processes().is_ok_and(|processes| processes.len() > 1),
            "another process was using the GPU",
        ),
    ];
    causes.into_iter().filter(|(seen, _)| *seen).map(|(_, cause)| cause.into()).collect()
}
