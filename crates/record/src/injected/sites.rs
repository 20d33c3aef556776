//! The sites of a process, each one kernel in one shape.

use super::driver::{Driver, Entry, Handle};
use super::images::{Image, Images};
use super::launch::Launch;
use super::library::Failed;
use super::link::{Link, lock};
use crate::protocol::{self, Report, Shape};
use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

pub struct Site {
    pub number: u32,
    pub entry: Entry,
    image: Option<u32>,
    launches: AtomicU64,
    /// How often it has taken over from another site of its name.
    turns: AtomicU64,
    /// The number of the site of its name that was launched last.
    latest_of_its_name: Arc<AtomicU32>,
}

impl Site {
    /// Counts a launch, and gives its place if it is to be offered for recording.
    ///
    /// Offers grow ever rarer, yet a site that turns out to matter can still get in. So can the config to
    /// which an autotuner comes back.
    pub fn count_launch(&self) -> Option<u64> {
        let nth = self.launches.fetch_add(1, Relaxed) + 1;
        let takes_over = self.latest_of_its_name.swap(self.number, Relaxed) != self.number;
        let is_a_rare_turn = takes_over && (self.turns.fetch_add(1, Relaxed) + 1).is_power_of_two();
        (nth.is_power_of_two() || is_a_rare_turn).then_some(nth)
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    context: Handle,
    function: Handle,
    shape: Shape,
}

/// The driver, and the process that is asked.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub driver: &'a Driver,
    pub link: &'a Link,
    pub images: &'a Images,
}

#[derive(Default)]
pub struct Sites {
    known: Mutex<HashMap<Key, Arc<Site>>>,
    count: AtomicU32,
    latest_by_name: Mutex<HashMap<String, Arc<AtomicU32>>>,
}

impl Sites {
    /// Fails if the driver does not know the function, and will refuse the launch too.
    pub fn of(&self, launch: &Launch, context: Handle, sources: Sources<'_>) -> Result<Arc<Site>, Failed> {
        let key = Key { context, function: launch.function, shape: launch.shape };
        if let Some(site) = lock(&self.known).get(&key) {
            return Ok(Arc::clone(site));
        }
        // Two threads may both get here. The site then has two numbers, which does no harm.
        let site = Arc::new(self.announce(&key, sources)?);
        lock(&self.known).insert(key, Arc::clone(&site));
        Ok(site)
    }

    fn announce(&self, key: &Key, sources: Sources<'_>) -> Result<Site, Failed> {
        let Sources { driver, link, images } = sources;
        let (entry, module) = driver.identify(key.function)?;
        let image = images.get(key.function).or_else(|| images.get(module));
        let name = driver.name(entry)?;
        let site = Site {
            number: self.count.fetch_add(1, Relaxed) + 1,
            entry,
            launches: AtomicU64::new(0),
            turns: AtomicU64::new(0),
            latest_of_its_name: Arc::clone(lock(&self.latest_by_name).entry(name.clone()).or_default()),
            image: image.as_ref().map(|image| image.number),
        };
        let gpu = driver.describe(driver.device()?)?;
        report(
            protocol::Site { number: site.number, name, image: site.image, shape: key.shape, gpu },
            image.as_deref(),
            link,
        );
        Ok(site)
    }

    /// The driver will use the handles of an unloaded image's functions again. `None` is for an unseen image.
    pub fn forget_image(&self, number: Option<u32>) {
        lock(&self.known).retain(|_, site| site.image != number);
    }

    pub fn forget_context(&self, context: Handle) {
        lock(&self.known).retain(|key, _| key.context != context);
    }
}

/// An image may take megabytes, so it is sent only when it is asked for.
fn report(site: protocol::Site, image: Option<&Image>, link: &Link) {
    let wants_image = link.ask(Report::Site(site.clone())) == Some(true);
    if let Some(image) = image.filter(|_| wants_image) {
        link.tell(Report::Image(image.for_sending()));
        link.ask::<bool>(Report::Site(site));
    }
}
