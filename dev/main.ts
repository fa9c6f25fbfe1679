// Runs one of the development commands. launch.mjs has installed and built what they need.
type Command = (args: string[]) => Promise<number>

const [name = '', ...args] = process.argv.slice(2)

try {
  const { default: command } = (await import(`./${name}/command.ts`)) as { default: Command }
  process.exitCode = await command(args)
} catch (error) {
  console.error(error instanceof Error ? error.message : error)
  // Whatever the command started ends with this process.
  process.exit(1)
}
