//! What NVML knows: the card's identity, throttling, and other users.

use nvml_wrapper::{Device, Nvml, bitmasks::device::ThrottleReasons as Reasons};
use std::sync::LazyLock;

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| Nvml::init().ok());

fn card_on(bus: &str) -> Option<Device<'static>> {
    NVML.as_ref()?.device_by_pci_bus_id(bus).ok()
}

/// Vendor and device, as in 10de:2330.
pub fn pci_id(bus: &str) -> Option<String> {
    let id = card_on(bus)?.pci_info().ok()?.pci_device_id;
    Some(format!("{:04x}:{:04x}", id & 0xffff, id >> 16))
}

pub fn driver_version() -> Option<String> {
    NVML.as_ref()?.sys_driver_version().ok()
}

pub fn disturbances(bus: &str) -> Vec<String> {
    let Some(card) = card_on(bus) else {
        return vec!["NVML is missing, so other users of the GPU would go unseen".into()];
    };
    let mut found = Vec::new();
    let reasons = card.current_throttle_reasons().unwrap_or(Reasons::empty());
    if reasons.intersects(Reasons::SW_POWER_CAP | Reasons::HW_POWER_BRAKE_SLOWDOWN) {
        found.push("the GPU was throttled at its power limit".into());
    }
    if reasons.intersects(Reasons::SW_THERMAL_SLOWDOWN | Reasons::HW_THERMAL_SLOWDOWN) {
        found.push("the GPU was throttled by heat".into());
    }
    if reasons.intersects(Reasons::HW_SLOWDOWN) {
        found.push("the GPU's hardware slowed its clock".into());
    }
    // One of the processes is this one.
    if card.running_compute_processes().is_ok_and(|processes| processes.len() > 1) {
        found.push("another process was using the GPU".into());
    }
    found
}
