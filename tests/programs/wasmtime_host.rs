//! wasmtime_host MODULE cranelift|winch SECONDS: an async host of harness/known_compiled.py. Each call
//! back runs on a fiber of its own, and running out of fuel suspends them all, again and again.

use std::future::Future;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};
use wasmtime::{Caller, Config, Engine, Linker, Module, Result, Store, Strategy};

async fn rust_hop(mut caller: Caller<'_, ()>, number: i32) -> Result<()> {
    let function = caller.get_export(&format!("back{number}")).unwrap().into_func().unwrap();
    function.call_async(&mut caller, &[], &mut []).await
}

fn rust_burn() {
    for i in 0..1000 {
        std::hint::black_box(i);
    }
}

async fn host_main(arguments: Vec<String>) -> Result<()> {
    let mut config = Config::new();
    config.consume_fuel(true);
    if arguments[2] == "winch" {
        config.strategy(Strategy::Winch);
    }
    let engine = Engine::new(&config)?;
    let mut linker = Linker::new(&engine);
    linker.func_wrap_async("env", "hop", |caller, (number,)| Box::new(rust_hop(caller, number)))?;
    linker.func_wrap("env", "burn", rust_burn)?;
    let mut store = Store::new(&engine, ());
    store.set_fuel(u64::MAX)?;
    store.fuel_async_yield_interval(Some(1_000_000))?;
    let module = Module::from_file(&engine, &arguments[1])?;
    let instance = linker.instantiate_async(&mut store, &module).await?;
    let repeat = instance.get_typed_func::<i32, ()>(&mut store, "repeat")?;
    println!("ready");
    let end = Instant::now() + Duration::from_secs_f64(arguments[3].parse()?);
    while Instant::now() < end {
        repeat.call_async(&mut store, 1).await?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut work = std::pin::pin!(host_main(std::env::args().collect()));
    loop {
        if let std::task::Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return result;
        }
    }
}
