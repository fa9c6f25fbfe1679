import { spawn } from 'node:child_process'
import { once } from 'node:events'
import type { Socket } from 'node:net'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { java, quickStart } from '../../java.ts'
import { hbaseJvmFlags, type HBaseAddress } from '../hbase.ts'

export interface JavaClient {
  /** Runs one of the commands of JavaClient.java, and gives its answer. One at a time. */
  ask(...words: (string | number)[]): Promise<string>
  close(): Promise<void>
}

/** While idle it does not keep this process alive, and it ends when this process does. */
export async function startJavaClient(hbase: HBaseAddress, jvmFlags = quickStart): Promise<JavaClient> {
  const source = fileURLToPath(new URL('JavaClient.java', import.meta.url))
  const child = spawn(await java(), ['-Xmx512m', ...hbaseJvmFlags, ...jvmFlags, '-cp', hbase.classPath, source])
  const ended = once(child, 'exit')
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
  let log = ''
  child.stderr.on('data', (text: Buffer) => (log = (log + text.toString()).slice(-4000)))
  const handles = [child, child.stdin, child.stdout, child.stderr] as unknown as Pick<Socket, 'ref' | 'unref'>[]
  const keepAlive = (how: 'ref' | 'unref'): void => handles.forEach((handle) => handle[how]())
  keepAlive('unref')
  return {
    async ask(...words) {
      keepAlive('ref')
      child.stdin.write(`${words.join(' ')}\n`)
      const line = await lines.next()
      keepAlive('unref')
      if (!line.done && line.value.startsWith('ok ')) return line.value.slice('ok '.length)
      throw new Error(`HBase's Java client, on "${words.join(' ')}": ${line.done ? log : line.value}`)
    },
    async close() {
      keepAlive('ref')
      child.kill('SIGKILL')
      await ended
    },
  }
}
