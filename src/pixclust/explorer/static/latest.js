// Requests of which only the newest matters.

/** After this many milliseconds a slow request no longer holds back the next, up to this many at once. */
const PATIENCE = 400;
const MOST_RUNNING = 2;

/**
 * A function that takes requests as fast as they come, and skips those that are overtaken while they wait.
 * `show(request, reply)` never gets a reply that is older than the last that it got.
 */
export function latest(ask, show) {
  let waiting = null;
  let isHeld = false;
  let running = 0;
  let sent = 0;
  let shown = 0;

  async function next() {
    if (!waiting || isHeld || running === MOST_RUNNING) return;
    const request = waiting;
    const number = ++sent;
    const release = () => {
      if (number === sent) isHeld = false;
      next();
    };
    const timer = setTimeout(release, PATIENCE);
    waiting = null;
    isHeld = true;
    running++;
    const reply = await ask(request);
    running--;
    clearTimeout(timer);
    release();
    if (number < shown) return;
    shown = number;
    show(request, reply);
  }

  return (request) => {
    waiting = request;
    next();
  };
}
