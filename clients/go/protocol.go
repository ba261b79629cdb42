package sideflake

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"time"
)

const (
	longestCommand = 8192
	longestReply   = 1 << 24
)

// Contents is what an ID holds. A field is zero or nil unless its kind has it.
type Contents struct {
	ID        string
	Time      time.Time
	Day       string
	MachineID *int64
	Sequence  *int64
	Counter   string
	Tail      *int64
	UUID      string
}

func encode(words ...string) ([]byte, error) {
	command := append(make([]byte, 0, 128), '*')
	command = append(strconv.AppendInt(command, int64(len(words)), 10), "\r\n"...)
	for _, word := range words {
		command = append(strconv.AppendInt(append(command, '$'), int64(len(word)), 10), "\r\n"...)
		command = append(append(command, word...), "\r\n"...)
	}
	if len(command) > longestCommand {
		return nil, &RefusedError{Code: "bad_request", Detail: "the generator's name or the ID is too long"}
	}
	return command, nil
}

// readReply gives the text of a reply. Its error is a refusal, ErrUnexpected, or the reader's own.
func readReply(reader *bufio.Reader) (string, error) {
	line, err := reader.ReadString('\n')
	if err != nil {
		return "", err
	}
	head := strings.TrimSuffix(line, "\r\n")
	if refusal, found := strings.CutPrefix(head, "-"); found && reader.Buffered() == 0 {
		code, detail, _ := strings.Cut(refusal, " ")
		detail, temporary := strings.CutSuffix(detail, " [retry]")
		return "", &RefusedError{strings.ToLower(code), detail, temporary}
	}
	digits, found := strings.CutPrefix(head, "$")
	length, valid := whole(digits)
	if !found || !valid || length > longestReply {
		return "", unexpected(line)
	}
	body := make([]byte, length+2)
	if _, err := io.ReadFull(reader, body); err != nil {
		return "", err
	}
	reply, found := strings.CutSuffix(string(body), "\r\n")
	if !found || reader.Buffered() > 0 {
		return "", unexpected(reply)
	}
	return reply, nil
}

func readCode(reply string) (string, error) {
	if reply == "" || strings.Contains(reply, " ") {
		return "", unexpected(reply)
	}
	return reply, nil
}

func readContents(reply string) (Contents, error) {
	members := map[string]string{}
	for words := strings.Split(reply, " "); len(words) > 1; words = words[2:] {
		members[words[0]] = words[1]
	}
	if members["id"] == "" {
		return Contents{}, unexpected(reply)
	}
	number := func(name string) *int64 {
		if value, err := strconv.ParseInt(members[name], 10, 64); err == nil {
			return &value
		}
		return nil
	}
	contents := Contents{
		ID:        members["id"],
		Day:       members["day"],
		MachineID: number("machine_id"),
		Sequence:  number("sequence"),
		Counter:   members["counter"],
		Tail:      number("tail"),
		UUID:      members["uuid"],
	}
	if millis := number("unix_ms"); millis != nil {
		contents.Time = time.UnixMilli(*millis).UTC()
	}
	return contents, nil
}

func decimal(number int64) string { return strconv.FormatInt(number, 10) }

// whole reads a number below 2^63, and gives 0 for anything else.
func whole(word string) (int64, bool) {
	number, err := strconv.ParseUint(word, 10, 63)
	if err != nil {
		return 0, false
	}
	return int64(number), true
}
