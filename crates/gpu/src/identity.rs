//! Asks the driver what a GPU is.

use crate::driver::{Driver, During, Result, Stream};
use crate::{health, jit};
use cudarc::driver::sys::CUdevice_attribute as Attribute;
use tilespill_core::GpuInfo;
use tilespill_ptx::Arch;

/// What it is, as a run records it.
pub fn describe(driver: &Driver, stream: &Stream) -> Result<GpuInfo> {
    let context = stream.context();
    let attribute = |which| context.attribute(which).map(i32::cast_unsigned).during("cuDeviceGetAttribute");
    let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let pci_bus = format!(
        "{:04X}:{:02X}:{:02X}.0",
        attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
        attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
        attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?
    );
    Ok(GpuInfo {
        name: context.name().during("cuDeviceGetName")?,
        arch: Arch::plain(10 * major + minor),
        pci_id: health::pci_id(&pci_bus),
        pci_bus,
        sms: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        l2_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
        memory_bytes: context.total_mem().during("cuDeviceTotalMem")? as u64,
        free_bytes: context.mem_get_info().ok().map(|(free, _)| free as u64),
        driver: health::driver_version(),
        cuda: driver.cuda.clone(),
        max_ptx: jit::max_ptx(stream),
    })
}
