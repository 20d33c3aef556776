//! What NVML knows: the card's identity, throttling, and other users.

use nvml_wrapper::bitmasks::device::ThrottleReasons as Reasons;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use std::sync::LazyLock;

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| Nvml::init().ok());

const THROTTLES: [(Reasons, &str); 3] = [
    (
        Reasons::SW_POWER_CAP.union(Reasons::HW_POWER_BRAKE_SLOWDOWN),
        "the GPU was throttled at its power limit",
    ),
    (Reasons::SW_THERMAL_SLOWDOWN.union(Reasons::HW_THERMAL_SLOWDOWN), "the GPU was throttled by heat"),
    (Reasons::HW_SLOWDOWN, "the GPU's hardware slowed its clock"),
];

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
    let mut found = throttling(card.current_throttle_reasons());
    // One of the computing processes is this one.
    let others = card.running_compute_processes().map(|processes| processes.len() > 1);
    found.extend(remark(others, "another process was using the GPU"));
    let drawing = card.running_graphics_processes().map(|processes| !processes.is_empty());
    found.extend(remark(drawing, "a desktop or another graphics program was using the GPU"));
    found
}

fn throttling(answer: Result<Reasons, NvmlError>) -> Vec<String> {
    let reasons = match answer {
        Ok(reasons) => reasons,
        Err(error) => return vec![unanswered("the GPU was throttled", &error)],
    };
    let in_force = THROTTLES.iter().filter(|(causes, _)| reasons.intersects(*causes));
    in_force.map(|(_, words)| words.to_string()).collect()
}

/// The statement if it holds, and nothing only if it is known not to.
fn remark(holds: Result<bool, NvmlError>, statement: &str) -> Option<String> {
    match holds {
        Ok(true) => Some(statement.into()),
        Ok(false) => None,
        Err(error) => Some(unanswered(statement, &error)),
    }
}

fn unanswered(statement: &str, error: &NvmlError) -> String {
    format!("it is unknown whether {statement} (NVML: {error})")
}
