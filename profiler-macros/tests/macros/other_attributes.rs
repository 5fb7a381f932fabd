//! `#[perf]` before and after other attributes that rewrite a function. Whether it records depends
//! on the features with which the workspace is built.

use async_trait::async_trait;
use profiler::{Config, perf};
use tokio::task::yield_now;

#[async_trait]
trait Store: Send + Sync {
    async fn get(&self, key: u32) -> Result<Box<dyn ToString + Send>, std::num::ParseIntError>;
}

macro_rules! store {
    ($name:ident, $(#[$outer:meta])*, $(#[$inner:meta])*) => {
        struct $name;

        $(#[$outer])*
        impl Store for $name {
            $(#[$inner])*
            async fn get(&self, key: u32) -> Result<Box<dyn ToString + Send>, std::num::ParseIntError> {
                yield_now().await;
                profiler::perf_block!("after the await");
                Ok(Box::new("1".parse::<u32>()? + key))
            }
        }
    };
}

store!(Before, #[perf] #[async_trait],);
store!(After, #[async_trait] #[perf],);
store!(Within, #[async_trait], #[perf]);

#[perf]
#[tokio::main]
async fn before_main() {
    let stores: [Box<dyn Store>; 3] = [Box::new(Before), Box::new(After), Box::new(Within)];
    for store in stores {
        // A future that is never polled is not a call. So this would add to the count if the
        // function that makes the future were recorded instead.
        drop(store.get(0));
        let task = tokio::spawn(async move { store.get(2).await.unwrap().to_string() });
        assert_eq!(task.await.unwrap(), "3");
    }
}

#[tokio::main]
#[perf]
async fn after_main() -> u8 {
    yield_now().await;
    7
}

#[test]
fn each_order_gives_one_call() {
    profiler::init(Config::new().log(false).summary(false)).unwrap();
    before_main();
    assert_eq!(after_main(), 7);
    let snapshot = profiler::snapshot();
    for name in ["before_main", "after_main", "Before::get", "After::get", "Within::get"] {
        let calls = snapshot.get(&format!("{}::{name}", module_path!())).map(|it| it.count());
        assert_eq!(calls, profiler::is_enabled().then_some(1), "{name} in\n{snapshot}");
    }
}
