// The server speaks about once a second, so a long silence is a loss too. The page says so after patience, and gives
// the connection as long again.
const patience = 12_000;
const retryPause = 1000;

// Feed follows the server's messages about one view. A hidden tab lets go: it would cost the server work, and the
// browser one of its six connections.
export class Feed {
  #onMessage;
  #onLost;
  #address;
  #source;
  #timer;

  // onMessage also learns whether the message is a connection's first, which replaces all that was known.
  constructor(onMessage, onLost) {
    this.#onMessage = onMessage;
    this.#onLost = onLost;
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#close() : this.#open()));
  }

  follow(ds) {
    this.#address = `/-/feed?${new URLSearchParams({ ds })}`;
    if (!document.hidden) this.#open();
  }

  #open() {
    this.#close();
    let first = true;
    this.#source = new EventSource(this.#address);
    this.#source.onerror = () => this.#lose();
    this.#source.onmessage = (event) => {
      this.#awaitMessage();
      const wasFirst = first;
      first = false;
      this.#onMessage(JSON.parse(event.data), wasFirst);
    };
    this.#awaitMessage();
  }

  #awaitMessage() {
    this.#after(patience, () => {
      this.#after(patience, () => this.#lose());
      this.#onLost();
    });
  }

  #close() {
    clearTimeout(this.#timer);
    this.#source?.close();
  }

  #lose() {
    this.#close();
    this.#after(retryPause, () => this.#open());
    this.#onLost();
  }

  #after(delay, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, delay);
  }
}
