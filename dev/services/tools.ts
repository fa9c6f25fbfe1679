import { accessSync, constants } from 'node:fs'
import { delimiter, join } from 'node:path'
import { cached, exclusively } from './cache.ts'
import { isRoot } from './processes.ts'
import { step } from './progress.ts'
import { run } from './run.ts'

export interface Tool {
  /** The program's file name. */
  program: string
  /** Folders to look in before PATH. Asked again after an installation. */
  folders?: () => readonly string[]
  /** Whether an installed copy will do, say by its version. */
  suits?: (path: string) => Promise<boolean>
  /** Its conda-forge packages. */
  conda?: readonly string[]
  /** Its Debian packages. */
  apt?: readonly string[]
}

/**
 * The path of a program: an installed copy, else conda-forge's if micromamba is installed, else Debian's if we may
 * install packages. Failing that, the error gives the command to run.
 */
export async function tool(wanted: Tool): Promise<string> {
  const failures: string[] = []
  for (const source of [installed, fromConda, fromApt]) {
    try {
      const path = await source(wanted)
      if (path) return path
    } catch (error) {
      failures.push((error as Error).message)
    }
  }
  throw new Error([...failures, `${wanted.program} is missing. ${remedy(wanted)}`].join('\n'))
}

function remedy({ apt, conda = [] }: Tool): string {
  if (apt && onPath('apt-get')) return `Install it with:\n  sudo apt-get install -y ${apt.join(' ')}`
  return `Install it, or install micromamba and run this again to get it from conda-forge (${conda.join(', ')}).`
}

async function installed({ program, folders, suits }: Tool): Promise<string | undefined> {
  for (const path of executables(program, [...(folders?.() ?? []), ...pathFolders()])) {
    if (!suits || (await suits(path).catch(() => false))) return path
  }
  return undefined
}

async function fromConda({ program, conda }: Tool): Promise<string | undefined> {
  if (!conda || !onPath('micromamba')) return undefined
  const prefix = await condaEnvironment(program, conda)
  return executables(program, [join(prefix, 'bin'), join(prefix, 'sbin')])[0]
}

/** The root folder of a cached environment that holds these conda-forge packages. */
export function condaEnvironment(name: string, packages: readonly string[]): Promise<string> {
  return cached(`conda-${name}`, packages, (prefix) => {
    const micromamba = onPath('micromamba')
    if (!micromamba) throw new Error(`${name} comes from conda-forge: install micromamba, then run this again.`)
    return exclusively('conda', () =>
      step(`Downloading ${packages.join(', ')} from conda-forge`, (report) =>
        run(micromamba, ['create', '-y', '-p', prefix, '-c', 'conda-forge', ...packages], { onLine: report }),
      ),
    )
  })
}

async function fromApt(wanted: Tool): Promise<string | undefined> {
  const { apt } = wanted
  if (!apt || !onPath('apt-get') || !(isRoot || (await maySudo()))) return undefined
  const aptGet = ['env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get']
  await exclusively('apt', () =>
    step(`Installing ${apt.join(', ')} with apt`, async (onLine) => {
      await asRoot([...aptGet, 'update'], onLine)
      await asRoot([...aptGet, 'install', '-y', '--no-install-recommends', ...apt], onLine)
    }),
  )
  return installed(wanted)
}

function asRoot(command: string[], onLine: (line: string) => void): Promise<string> {
  return isRoot ? run('env', command, { onLine }) : run('sudo', ['-n', ...command], { onLine })
}

function maySudo(): Promise<boolean> {
  return run('sudo', ['-n', 'true']).then(
    () => true,
    () => false,
  )
}

export function onPath(program: string): string | undefined {
  return executables(program, pathFolders())[0]
}

function pathFolders(): string[] {
  return (process.env.PATH ?? '').split(delimiter).filter(Boolean)
}

function executables(program: string, folders: readonly string[]): string[] {
  return folders
    .map((folder) => join(folder, program))
    .filter((path) => {
      try {
        accessSync(path, constants.X_OK)
        return true
      } catch {
        return false
      }
    })
}
