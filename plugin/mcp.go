package plugin

func fillMCP(*Request) error { return nil }
