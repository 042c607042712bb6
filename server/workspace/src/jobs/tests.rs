use std::sync::mpsc::{self, Receiver, Sender};

use super::*;

fn whole_file() -> Activity {
    Activity::Assembling(None)
}

/// A job that has started, and runs until it is sent its result or is cancelled.
fn running(queue: &Queue, key: &str) -> (Job<u32>, Sender<u32>, Receiver<()>) {
    let (finish, result) = mpsc::channel();
    let (alive, is_alive) = mpsc::channel();
    let wake = finish.clone();
    let job = queue.submit(whole_file(), key, move || {
        cancellation::on_cancel(move || _ = wake.send(0));
        alive.send(()).unwrap();
        let value = result.recv().unwrap();
        cancellation::checkpoint();
        alive.send(()).unwrap();
        value
    });
    is_alive.recv().unwrap();
    (job, finish, is_alive)
}

#[test]
fn a_long_job_holds_up_its_own_kind_and_no_hover() {
    let queue = Queue::default();
    let (long, finish, _alive) = running(&queue, "long");
    let next = queue.submit(whole_file(), "next", || 2);
    let hover = queue.submit(Activity::AssemblingFunction, "hover", || 3);
    assert_eq!(hover.wait(), &Ok(3));
    assert_eq!((long.result(), next.result()), (None, None));
    finish.send(1).unwrap();
    assert_eq!((long.wait(), next.wait()), (&Ok(1), &Ok(2)));
}

#[test]
fn the_same_work_is_shared_until_it_ends() {
    let queue = Queue::default();
    let (first, finish, _alive) = running(&queue, "same");
    let second = queue.submit(whole_file(), "same", || 7_u32);
    drop(first);
    finish.send(1).unwrap();
    assert_eq!(second.wait(), &Ok(1));
    assert_eq!(queue.submit(whole_file(), "same", || 7_u32).wait(), &Ok(7));
}

#[test]
fn dropping_the_last_handle_stops_a_job_or_keeps_it_from_starting() {
    let queue = Queue::default();
    let (job, _finish, went_on) = running(&queue, "running");
    let (started, has_started) = mpsc::channel();
    drop(queue.submit(whole_file(), "waiting", move || started.send(())));
    drop(job);
    assert!(went_on.recv().is_err());
    assert!(has_started.recv().is_err());
}

#[test]
fn a_panic_is_a_result_and_the_lane_goes_on() {
    let queue = Queue::default();
    let broken = queue.submit::<u32>(whole_file(), 1, || panic!("out of range"));
    let next = queue.submit(whole_file(), 2, || 2);
    assert_eq!(broken.wait(), &Err("out of range".into()));
    assert_eq!(next.wait(), &Ok(2));
}

#[test]
fn a_wait_ends_when_the_waiter_is_cancelled() {
    let queue = Queue::default();
    let (job, _finish, _alive) = running(&queue, "long");
    let guard = Guard::default();
    let token = guard.token();
    let (started, has_started) = mpsc::channel();
    let waiter = std::thread::spawn(move || {
        token.run(|| {
            started.send(()).unwrap();
            job.wait().clone()
        })
    });
    has_started.recv().unwrap();
    drop(guard);
    assert_eq!(waiter.join().unwrap(), Err(Stopped::Cancelled));
}

#[test]
fn waiting_jobs_run_in_the_order_that_was_wanted_last() {
    let queue = Queue::default();
    let (_long, finish, _alive) = running(&queue, "long");
    let (ran, order) = mpsc::channel();
    let submit = |&number: &u32| {
        let ran = ran.clone();
        queue.submit(whole_file(), number, move || ran.send(number).is_ok())
    };
    let mut jobs = JobSet::default();
    jobs.want(vec![1, 2, 3], submit);
    jobs.want(vec![3, 4, 1, 2], submit);
    finish.send(1).unwrap();
    jobs.wait();
    assert_eq!(order.try_iter().collect::<Vec<_>>(), [3, 4, 1, 2]);
}
