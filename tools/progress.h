// A line on standard error that says what the tool is doing and for how long. It appears only on a terminal, and only
// once the work has taken half a second.
#ifndef TOOL_PROGRESS_H
#define TOOL_PROGRESS_H

// Starts the line, or changes it. The text must last until the next call.
void progress_show(const char *activity);

// Erases the line. Call it before printing anything.
void progress_stop(void);

#endif
