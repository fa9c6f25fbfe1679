import { mkdir, writeFile } from 'node:fs/promises'
import { userInfo } from 'node:os'
import { join } from 'node:path'
import { accepts, freePort, loopback } from '../ports.ts'
import { defineServer } from '../server.ts'
import { tool } from '../tools.ts'

export interface MosquittoAddress {
  url: string
  host: string
  port: number
}

export interface MosquittoOptions {
  /** More lines for mosquitto.conf. They follow the listener, so TLS settings apply to it. */
  settings?: readonly string[]
  /** Whether retained messages are saved when it stops. */
  persists?: boolean
}

export function mosquittoTool(program = 'mosquitto'): Promise<string> {
  return tool({ program, folders: () => ['/usr/sbin'], conda: ['mosquitto=2.0'], apt: ['mosquitto'] })
}

export default defineServer({
  install: () => mosquittoTool(),
  async start(site, { settings = [], persists = false }: MosquittoOptions = {}): Promise<MosquittoAddress> {
    const port = await freePort()
    const [data, file] = [join(site.directory, 'data'), join(site.directory, 'mosquitto.conf')]
    await mkdir(data, { recursive: true })
    const lines = [
      `user ${userInfo().username}`,
      `persistence ${persists}`,
      `persistence_location ${data}/`,
      'set_tcp_nodelay true',
      `listener ${port} ${loopback}`,
      ...(settings.some((line) => line.startsWith('password_file')) ? [] : ['allow_anonymous true']),
      ...settings,
    ]
    await writeFile(file, `${lines.join('\n')}\n`)
    await site.launch({
      name: 'mosquitto',
      program: await mosquittoTool(),
      args: ['-c', file],
      ready: () => accepts(port),
    })
    return { url: `mqtt://${loopback}:${port}`, host: loopback, port }
  },
})
