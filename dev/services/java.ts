import { existsSync, readdirSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { run } from './run.ts'
import { tool } from './tools.ts'

/** Flags for a JVM that should start soon and use little, rather than run fast. */
export const quickStart = [
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  '-XX:+UnlockDiagnosticVMOptions',
  '-XX:-BytecodeVerificationRemote',
]

const found = new Map<number, Promise<string>>()

/** The path of a `java` of at least this version. */
export function java(leastVersion = 17): Promise<string> {
  const path =
    found.get(leastVersion) ??
    tool({
      program: 'java',
      folders: () => javaHomes().map((home) => join(home, 'bin')),
      suits: async (candidate) =>
        Number(/version "(\d+)/.exec(await run(candidate, ['-version']))?.[1]) >= leastVersion,
      conda: ['openjdk=21'],
      apt: [leastVersion > 17 ? `openjdk-${leastVersion}-jdk-headless` : 'default-jdk-headless'],
    })
  found.set(leastVersion, path)
  return path
}

function javaHomes(): string[] {
  const system = '/usr/lib/jvm'
  const homes = existsSync(system) ? readdirSync(system).map((name) => join(system, name)) : []
  return process.env.JAVA_HOME ? [process.env.JAVA_HOME, ...homes] : homes
}

export type Properties = Readonly<Record<string, string | number | boolean>>

/** Writes a Java properties file and returns its path. */
export async function writeProperties(path: string, properties: Properties): Promise<string> {
  const escape = (text: string): string => text.replaceAll('\\', '\\\\').replaceAll('\n', '\\n')
  const lines = Object.entries(properties).map(([key, value]) => `${key}=${escape(String(value))}\n`)
  await writeFile(path, lines.join(''))
  return path
}
