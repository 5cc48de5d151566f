package models

import (
	"net/url"
	"strings"
)

const (
	azureURLVariable = "AZURE_OPENAI_ENDPOINT"
	azureKeyVariable = "AZURE_OPENAI_API_KEY"
)

// azureDomains are those of Azure's own AI service. Under others of azure.com, anyone can run a server.
func azureDomains() []string {
	return []string{"openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"}
}

// isAzure reports whether the endpoint is an Azure OpenAI resource, whichever provider it was named under.
func (e endpoint) isAzure() bool {
	return e.provider == "azure" || e.keyVariable == azureKeyVariable || strings.HasSuffix(e.host, ".azure.com") || strings.Contains(e.url, "/openai/deployments/")
}

// azureBase completes a resource's address. With an api-version it is the older kind, which names the deployment in its path.
func azureBase(address, deployment string, query url.Values) string {
	if strings.Contains(address, "/openai/deployments/") || strings.HasSuffix(address, "/v1") {
		return address
	}
	resource := strings.TrimSuffix(address, "/openai")
	if version := query.Get("api-version"); strings.HasPrefix(version, "20") {
		return resource + "/openai/deployments/" + url.PathEscape(deployment)
	}
	return resource + "/openai/v1"
}
