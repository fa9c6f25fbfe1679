import { AsyncLocalStorage, createHook } from 'node:async_hooks'

const HANDLE_NAMES: Readonly<Record<string, string>> = {
  Timeout: 'a timer',
  TCPWRAP: 'a socket',
  TCPSERVERWRAP: 'a listening socket',
  UDPWRAP: 'a UDP socket',
  PIPEWRAP: 'a pipe',
  PROCESSWRAP: 'a child process',
  WORKER: 'a thread',
  FSEVENTWRAP: 'a file watcher',
}

interface Handle {
  readonly fd?: number
  hasRef?(): boolean | undefined
}

/** Keeps track of the timers, sockets and files that a sink opens, apart from those of the test around it. */
export class HandleLedger {
  readonly #inSink = new AsyncLocalStorage<true>()
  readonly #handles = new Map<number, { readonly name: string; readonly handle: Handle }>()
  #newFile: { readonly id: number; readonly handle: Handle } | undefined
  readonly #hook = createHook({
    init: (id, type, _trigger, handle: Handle) => {
      const name = HANDLE_NAMES[type]
      if (name !== undefined && this.#inSink.getStore()) this.#handles.set(id, { name, handle })
      if (type === 'FILEHANDLE') this.#newFile = { id, handle }
    },
    // A file handle is made outside any context, just before the request that opened it resumes.
    before: () => {
      const file = this.#newFile
      this.#newFile = undefined
      if (file && this.#inSink.getStore()) this.#handles.set(file.id, { name: 'a file', handle: file.handle })
    },
    destroy: (id) => this.#handles.delete(id),
  })

  start(): void {
    this.#hook.enable()
  }

  stop(): void {
    this.#hook.disable()
    this.#inSink.disable()
  }

  /** Books to the sink whatever `call` opens, now or later. */
  attribute<T>(call: () => T): T {
    return this.#inSink.run(true, call)
  }

  /** Open files, and whatever would keep the process alive. An idle socket in Node's shared HTTP pool does not. */
  stillOpen(): string[] {
    return [...this.#handles.values()]
      .filter(({ handle }) => (handle.hasRef ? handle.hasRef() : (handle.fd ?? -1) >= 0))
      .map(({ name }) => name)
  }
}
