// Preloaded with --import, this makes a server listen on a free loopback port, whatever it asks for, and say which.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.error(`listening on http://127.0.0.1:${this.address().port}`));
};
