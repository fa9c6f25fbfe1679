import type { Test } from 'tap'
import { freePort } from '../../dev/services/ports.ts'
import { TcpProxy } from '../../dev/services/proxy.ts'

/** Starts a proxy to a port on loopback, until the test ends. It listens on `port`, or on a free one. */
export async function startProxy(t: Test, target: { port: number }, port?: number): Promise<TcpProxy> {
  const proxy = new TcpProxy(port ?? (await freePort()), target.port)
  await proxy.restore()
  t.teardown(() => proxy.refuse())
  return proxy
}
